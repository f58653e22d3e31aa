"""What a rater reads besides items: guidelines and precedents."""

from judgeops.access import Actor
from judgeops.errors import NotFoundError
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling.cards import Render, as_written, parts_of, question_of
from judgeops.labelling.examples import spoilers, valid_examples
from judgeops.labelling.messages import CardText, Question
from judgeops.labelling.picks import sets_with_requests
from judgeops.labelling.queue import LEASES, refresh_queues, sets_with_work
from judgeops.model.scales import CHECK_SCALES
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.sets import StoredSet, get_set
from judgeops.workspace import Workspace


class Precedent(Result):
    """A lead's ruling, for raters to follow."""

    question: str
    parts: list[CardText]
    ruling: str
    note: str


class Guide(Result):
    id: int
    guidelines: str
    questions: list[Question]
    precedents: list[Precedent]


def open_guides(workspace: Workspace) -> list[Guide]:
    """The guides of the sets that need labels, without precedents. Anyone may read them."""
    sets = {it.id: it for it in (*sets_with_work(workspace), *sets_with_requests(workspace))}
    return [_guide(stored, []) for stored in sets.values()]


def read_guide(
    workspace: Workspace, actor: Actor, guide: int, render: Render = as_written
) -> Guide:
    """A precedent is held back while it would give away an item still to be rated, and a
    developer sees only those of the tune split."""
    refresh_queues(workspace)
    with workspace.db.read() as session:
        leases = LEASES.select().filter_by(set_id=guide, rater=actor.name)
        if not 0 < guide < 2**31 or not session.scalar(leases.limit(1)):
            raise NotFoundError("You have had no item to which this guide applies.")
        stored = get_set(session, guide)
        examples = valid_examples(session, stored, "precedent")
        hidden = spoilers(session, guide, (example.position for example in examples))
    if not examples:
        return _guide(stored, [])
    pool, precedents = open_pool(workspace, stored.name), []
    for position, _, name, value, note in examples:
        if position in hidden or (pool.holdout[position] and not may_label_holdout(actor)):
            continue
        criterion, item = stored.definition.criteria[name], pool.items([position])[0]
        criterion = criterion.asked_of(item)
        parts = parts_of(item, stored.definition, criterion.answer_scale.orders[0], render)
        ruling = criterion.answer_scale.title_of(value)
        precedents.append(
            Precedent(question=criterion.question, parts=parts, ruling=ruling, note=note)
        )
    return _guide(stored, precedents)


def _guide(stored: StoredSet, precedents: list[Precedent]) -> Guide:
    definition = stored.definition
    questions = [question_of(name, criterion) for name, criterion in definition.criteria.items()]
    if definition.has_checklists:  # pass and fail are stored, and never asked for
        answers = {"choices": list(CHECK_SCALES[False].choices)}
        questions = [question.model_copy(update=answers) for question in questions]
    return Guide(
        id=stored.id, guidelines=definition.guidelines, questions=questions, precedents=precedents
    )
