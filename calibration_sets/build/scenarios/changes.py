"""Change requests with a direction. A wrong answer has the right words the wrong way round."""

from calibration_sets.build.scenario import Scenario
from calibration_sets.build.scenarios.vocabulary import SERVICES

SCENARIOS = [
    Scenario(
        requests=[
            "What does the change ticket ask us to do with {service} traffic?",
            "Summarise tonight's failover for {service}.",
            "Which way is the {service} failover going?",
        ],
        evidence=(
            "change: failover\n"
            "service: {service}\n"
            "current_region: {other}\n"
            "target_region: {fact}\n"
            "window: {clock} UTC"
        ),
        reference="Traffic moves from {other} to {fact}.",
        answers=[
            "Traffic moves to {fact} from {other} at {clock} UTC.",
            "We are moving `{service}` traffic from {other} to {fact}.",
            (
                "Traffic moves to {fact} from {other}:\n"
                "\n"
                "```sh\n"
                "failover {service} --from {other} --to {fact}\n"
                "```"
            ),
            "**{fact}** takes over the traffic from {other}.",
        ],
        facts=["Frankfurt", "Singapore", "Virginia", "Sydney", "Mumbai", "London"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "What's the plan for the {service} data copy?",
            ("Which way does the {service} copy run? I don't want to overwrite the wrong side."),
            "Describe the data refresh for {service}.",
        ],
        evidence=(
            "change: data copy\n"
            "service: {service}\n"
            "source: {other}\n"
            "destination: {fact} (will be overwritten)"
        ),
        reference="The data is copied from {other} to {fact}.",
        answers=[
            "The data is copied to {fact} from {other}.",
            ("Copy the data from {other} to {fact}:\n\n```sh\npg_dump {other} | psql {fact}\n```"),
            "The `{service}` data is copied into {fact} from {other}.",
            "The job copies the data to **{fact}** from **{other}**.",
        ],
        facts=["staging", "production", "sandbox", "archive"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "In what order do I restart things for the {service} maintenance?",
            "Which restart comes first in the {service} runbook?",
            "Give me the restart order for {service}.",
        ],
        evidence=(
            "Runbook, {service} maintenance\n"
            "Step 1: restart the {fact}.\n"
            "Step 2: wait for its health check.\n"
            "Step 3: restart the {other}."
        ),
        reference="Restart the {fact} before the {other}.",
        answers=[
            "Before you restart the {other}, restart the {fact}.",
            "Restart the {fact} first, then the {other}.",
            "1. First restart the {fact}.\n2. Then restart the {other}.",
            "The runbook says to restart the **{fact}** before the **{other}**.",
        ],
        facts=["database", "cache", "proxy", "scheduler", "queue"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "What should happen to the {service} on-call rota?",
            "Who hands {service} over to whom?",
            "Confirm the ownership change for {service}.",
        ],
        evidence=(
            "change: ownership transfer\n"
            "service: {service}\n"
            "current_owner: {other} team\n"
            "new_owner: {fact} team"
        ),
        reference="The {other} team hands the service to the {fact} team.",
        answers=[
            "The {other} team hands the service over to the {fact} team.",
            "The service is handed to the **{fact}** team by the {other} team.",
            "The {fact} team receives the service from the {other} team.",
            (
                "The {other} team transfers the service to the {fact} team:\n"
                "\n"
                "```yaml\n"
                "owner: {fact}\n"
                "```"
            ),
        ],
        facts=["payments", "security", "networking", "platform", "mobile"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "What is changing in the {service} config?",
            "Explain the pending {service} migration in one line.",
            "What replaces what in the {service} migration?",
        ],
        evidence=(
            "--- {service}/config.yaml\n"
            "+++ {service}/config.yaml\n"
            "-backend: {other}\n"
            "+backend: {fact}"
        ),
        reference="The backend changes from {other} to {fact}.",
        answers=[
            "The backend changes to {fact} from {other}.",
            "{fact} replaces {other} as the backend.",
            "The backend moves to {fact} from {other}:\n\n```yaml\nbackend: {fact}\n```",
            "The `{service}` backend is being migrated from {other} to {fact}.",
        ],
        facts=["Redis", "PostgreSQL", "MySQL", "MongoDB", "SQLite"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "How is {service} being scaled?",
            "Is the {service} change a scale-up or a scale-down?",
            "What does this diff do to {service}?",
        ],
        evidence=(
            "--- {service}/deployment.yaml\n"
            "+++ {service}/deployment.yaml\n"
            "-replicas: {other}\n"
            "+replicas: {fact}"
        ),
        reference="The replica count goes from {other} to {fact}.",
        answers=[
            "The replica count goes to {fact} from {other}.",
            "The replica count becomes {fact} instead of {other}.",
            (
                "The replica count goes to {fact} from {other}:\n"
                "\n"
                "```sh\n"
                "kubectl scale deploy/{service} --replicas={fact}\n"
                "```"
            ),
            "For `{service}`, the replica count changes from {other} to **{fact}**.",
        ],
        facts=["2", "4", "6", "8", "12"],
        slots={"service": SERVICES},
    ),
]
