"""Questions that log lines answer."""

from calibration_sets.build.scenario import Scenario
from calibration_sets.build.scenarios.vocabulary import SERVICES

SCENARIOS = [
    Scenario(
        requests=[
            "{service} started failing at {clock}. What is the cause?",
            "We were paged for {service}. What went wrong?",
            "Can you triage the {service} errors?",
        ],
        evidence=(
            "{clock}:02 INFO  {service} health check started\n"
            "{clock}:09 ERROR {service} request aborted: {fact}\n"
            "{clock}:10 WARN  {service} marked unhealthy"
        ),
        reference="The service failed because {fact}.",
        answers=[
            "The service failed because {fact}.",
            "**Root cause:** the `{service}` service failed because {fact}.",
            "The logs show that the service went down at {clock} because {fact}.",
            ("The service is failing because {fact}. It was marked unhealthy a second later."),
        ],
        facts=[
            "the disk is full",
            "the TLS certificate expired",
            "the database password is wrong",
            "the DNS lookup timed out",
        ],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "Which dependency of {service} is timing out?",
            "{service} is slow. Which backend is to blame?",
            "Latency alert on {service}: what is it waiting for?",
        ],
        evidence=(
            "{clock}:14 INFO  {service} call to {other} ok in 12 ms\n"
            "{clock}:19 ERROR {service} call to {fact} timed out after 5000 ms\n"
            "{clock}:25 ERROR {service} call to {fact} timed out after 5000 ms"
        ),
        reference="The dependency that is timing out is {fact}.",
        answers=[
            "The dependency that is timing out is {fact}.",
            "Calls from `{service}` to **{fact}** are timing out after 5 seconds.",
            "{fact} is timing out. I would check it first.",
            "It is {fact}: two calls to it timed out at {clock}.",
        ],
        facts=["Redis", "PostgreSQL", "Kafka", "Elasticsearch", "RabbitMQ"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "Which region is affected by the {service} outage?",
            "I'm writing the status page for {service}. Where is the outage?",
            "Where are the {service} probes failing?",
        ],
        evidence=(
            "{clock}:00 probe {service} region={other} status=200\n"
            "{clock}:01 probe {service} region={fact} status=503\n"
            "{clock}:31 probe {service} region={fact} status=503"
        ),
        reference="The outage is in {fact}.",
        answers=[
            "The outage is in the {fact} region.",
            "`{service}` has an outage in **{fact}**, where two probes returned 503.",
            "### Status update\n\nWe are investigating an outage in {fact}.",
            "The probes show an outage in {fact}, starting at {clock}.",
        ],
        facts=["Frankfurt", "Singapore", "Virginia", "Sydney", "Mumbai", "London"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "How many times did {service} restart overnight?",
            "Is {service} crash-looping? How many restarts?",
            "For the handover note: what's the restart count on {service}?",
        ],
        evidence=(
            "$ kubectl get pods\n"
            "NAME  READY  STATUS  RESTARTS\n"
            "{service}-0  0/1  CrashLoopBackOff  {fact}"
        ),
        reference="The pod restarted {fact} times.",
        answers=[
            "The pod has restarted {fact} times.",
            ("The `{service}-0` pod restarted **{fact} times** and is in `CrashLoopBackOff`."),
            "I count {fact} restarts of the pod.",
            "Handover:\n\n- The pod restarted {fact} times.\n- It is still crash-looping.",
        ],
        facts=["4", "7", "12", "19", "26", "53"],
        slots={"service": SERVICES},
    ),
    Scenario(
        requests=[
            "Who should take the {service} alert?",
            "Which team owns this {service} page?",
            "Where do I escalate the {service} incident?",
        ],
        evidence=(
            "{clock}:40 ALERT {service} error rate above 5%\n"
            "{clock}:41 route matched: owner={fact} team\n"
            "{clock}:41 previous owner: {other} team (until last quarter)"
        ),
        reference="The alert belongs to the {fact} team.",
        answers=[
            "This alert belongs to the {fact} team.",
            "The **{fact}** team owns this alert, so escalate it to them.",
            "The alert for `{service}` is owned by the {fact} team.",
            "Hand it to the {fact} team. The alert is theirs.",
        ],
        facts=["payments", "security", "networking", "database", "mobile"],
        slots={"service": SERVICES},
    ),
]
