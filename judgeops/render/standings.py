"""The outline of a judge's standing, as a downloaded report opens with it."""

from judgeops.gate.results import JudgeStatus
from judgeops.render import outline
from judgeops.render.check import certificate_sentence
from judgeops.render.outline import Outline, Paragraph


def standing_outline(standing: JudgeStatus) -> Outline:
    """The gate's answer, with what identifies its certificate."""
    summary: list[outline.Block] = []
    if certificate := standing.certificate:
        summary.append(Paragraph(certificate_sentence(certificate)))
        issue = f"Certificate {certificate.id}, issued on {certificate.issued:%Y-%m-%d}"
        terms = [
            f"{name}: judge version {version[:8]}, rubric version {certificate.rubrics[name][:8]}."
            for name, version in certificate.versions.items()
        ]
        summary.append(Paragraph(" ".join([f"{issue} by {certificate.by}.", *terms]), "muted"))
    summary.append(Paragraph(f"Next: {standing.next_step}", "lede"))
    return Outline(standing.finding, standing.status or "not checked", summary)
