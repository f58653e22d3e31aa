"""Write tickets.csv: made-up answers of a shop's support bot, of which about 40% are wrong."""

import csv
import random
from pathlib import Path

PRODUCTS = ["kettle", "desk lamp", "rucksack", "blanket", "toaster", "bookcase", "raincoat"]
TOPICS = {
    "delivery": (
        "When will the {product} in order {order} arrive?",
        "The {product} arrives within {days} days.",
        "Thank you for your order! Your {product} will be with you within {days} days.",
    ),
    "refund": (
        "How long do I have to send back the {product} in order {order}?",
        "The {product} can be returned for {days} days.",
        "I am sorry that it did not suit you. You have {days} days to return the {product}.",
    ),
}

rng = random.Random(0)
with Path("tickets.csv").open("w", newline="", encoding="utf-8") as file:
    table = csv.writer(file)
    table.writerow(["id", "topic", "question", "reference", "answer"])
    for order in range(1001, 1801):
        topic = rng.choice(list(TOPICS))
        question, reference, answer = TOPICS[topic]
        product, days = rng.choice(PRODUCTS), rng.choice([7, 10, 14, 21, 30])
        promised = days + rng.choice([-3, 5, 30]) if rng.random() < 0.4 else days
        table.writerow(
            [
                order,
                topic,
                question.format(product=product, order=order),
                reference.format(product=product, days=days),
                answer.format(product=product, days=promised),
            ]
        )
