"""Write Label Studio's three exports of one small project, through its API, in this process."""

import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import django

sys.path.insert(0, str(Path(find_spec("label_studio").origin).parent))
os.environ.update(
    DJANGO_SETTINGS_MODULE="label_studio.core.settings.label_studio",
    LABEL_STUDIO_BASE_DATA_DIR=tempfile.mkdtemp(),
    COLLECT_ANALYTICS="false",
    LATEST_VERSION_CHECK="false",
    SENTRY_DSN="",
)
CONFIG = """<View><Text name="input" value="$input"/><Text name="output" value="$output"/>
<Choices name="right" toName="output"><Choice value="Yes"/><Choice value="No"/></Choices>
<Rating name="tone" toName="output"/><TextArea name="note" toName="output"/></View>"""
# Each task's answers, by rater: right, tone, note. None is a skip.
ANSWERS = {
    "01": [("Yes", 5, ""), ("Yes", 4, "")],
    "02": [("No", 1, "=wrong form"), ("Yes", 3, "")],
    "03": [("No", 2, ""), None],
    "04": [],
}


def results(right, tone=None, note=""):
    values = [
        ("right", "choices", {"choices": [right]}),
        ("tone", "rating", tone and {"rating": tone}),
        ("note", "textarea", note and {"text": [note]}),
    ]
    return [
        {"from_name": name, "to_name": "output", "type": kind, "value": value}
        for name, kind, value in values
        if value
    ]


def main():
    from django.core.management import call_command
    from organizations.models import Organization
    from rest_framework.test import APIClient
    from users.models import User

    call_command("migrate", verbosity=0)
    users = [User.objects.create_user(f"rater-{n}@example.com", "unused") for n in (1, 2)]
    team = Organization.create_organization(created_by=users[0], title="desk")
    clients = [APIClient() for _ in users]
    for user, client in zip(users, clients, strict=True):
        team.add_user(user)
        user.active_organization = team
        user.save()
        client.force_authenticate(user)

    def post(path, body, client=clients[0]):
        reply = client.post(f"/api/{path}/", body, format="json")
        assert reply.status_code == 201, reply.content
        return reply.json()["id"]

    project = post("projects", {"title": "desk", "label_config": CONFIG, "maximum_annotations": 2})
    for item_id, answers in ANSWERS.items():
        data = {"item_id": item_id, "input": f"Request {item_id}", "output": f"Réponse {item_id}"}
        task = post("tasks", {"project": project, "data": data | {"checker": "pass"}})
        if item_id == "02":
            post("predictions", {"task": task, "model_version": "marker", "result": results("No")})
        for client, answer in zip(clients, answers, strict=False):
            body = {"result": results(*answer) if answer else [], "was_cancelled": not answer}
            post(f"tasks/{task}/annotations", body | {"lead_time": 2.5}, client)
    for kind, name in (("JSON", "full.json"), ("JSON_MIN", "min.json"), ("CSV", "flat.csv")):
        query = {"exportType": kind, "download_all_tasks": "true", "download_resources": "false"}
        reply = clients[0].get(f"/api/projects/{project}/export", query)
        Path(name).write_bytes(reply.getvalue())


django.setup()
main()
