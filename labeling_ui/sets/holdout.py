"""The ledger of tries, the certificates, and retiring a round."""

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.calibration.check_types import Ledger
from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import standings
from judgeops.holdout.ledger import read_ledger, retire_round
from labeling_ui.api import api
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


@blueprint.post("/sets/<name>/holdout/rounds/<round_id>/retire")
@allow("lead")
def retire(name: str, round_id: str) -> ResponseReturnValue:
    retire_round(workspace(), actor(), name, round_id)
    flash("The round's items are now on tune, where anyone may study them.")
    return redirect(url_for(".show", name=name), 303)


@blueprint.get("/api/v1/sets/<name>/ledger")
@api("developer")
def api_ledger(name: str) -> Ledger:
    """The judge versions that have been tried against the holdout."""
    return read_ledger(workspace(), actor(), name)
