"""The ledger of tries, the developers' allowance, the certificates, and retiring a round."""

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import standings
from judgeops.holdout.ledger import allow_more, read_ledger, retire_round
from judgeops.operations.holdout import Grant
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("holdout", __name__)
LINKS = [Link("Holdout", "holdout.show", place="set", order=70)]


@blueprint.get("/sets/<name>/holdout")
@allow("developer")
def show(name: str) -> str:
    certificates = [
        (standing, certificate)
        for standing in standings(workspace(), actor(), name)
        if (certificate := current_certificate(workspace(), name, standing.judge))
    ]
    ledger = read_ledger(workspace(), actor(), name)
    return render_template("sets/holdout.html", name=name, ledger=ledger, certificates=certificates)


@blueprint.post("/sets/<name>/holdout/allowance")
@allow("lead")
def grant(name: str) -> ResponseReturnValue:
    ledger = allow_more(workspace(), actor(), name, **forms.form(Grant).model_dump())
    flash(f"Allowed. {ledger.allowance.sentence()}")
    return redirect(url_for(".show", name=name), 303)


@blueprint.post("/sets/<name>/holdout/rounds/<round_id>/retire")
@allow("lead")
def retire(name: str, round_id: str) -> ResponseReturnValue:
    retire_round(workspace(), actor(), name, round_id)
    flash("The round's items are now on tune, where anyone may study them.")
    return redirect(url_for(".show", name=name), 303)
