"""Questions that an order record answers."""

from calibration_sets.build.scenario import Scenario
from calibration_sets.build.scenarios.vocabulary import PRODUCTS

SCENARIOS = [
    Scenario(
        requests=[
            "When will order {order} arrive?",
            "Any news on my {product}? Order {order}.",
            "I need to be home for order {order}. Which day is it coming?",
        ],
        evidence=(
            "order: {order}\nitem: {product}\nstatus: in transit\nestimated_delivery: {fact}"
        ),
        reference="The order will arrive on {fact}.",
        answers=[
            "Your order will arrive on {fact}.",
            "Good news: order {order} is on its way and will be delivered on **{fact}**.",
            "Your {product} order is in transit and arrives on {fact}.",
            "I checked the tracking. The order will reach you on {fact}.",
        ],
        facts=["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "Who is delivering order {order}?",
            "Which carrier has my {product}? The order number is {order}.",
            "I want to redirect order {order}. Which courier do I contact?",
        ],
        evidence=(
            "order: {order}\nitem: {product}\nstatus: shipped\ncarrier: {fact}\nlast_scan: {clock}"
        ),
        reference="The order was shipped with {fact}.",
        answers=[
            "Your order was shipped with {fact}.",
            "We sent order {order} with **{fact}**. The last scan was at {clock}.",
            "{fact} is the carrier that shipped your {product} order.",
            "The order went out with {fact}, so their tracking page has the latest.",
        ],
        facts=["DHL", "FedEx", "UPS", "Royal Mail", "Canada Post"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "Order {order} says delivered but I can't find it.",
            "Where did the driver leave my {product}? Order {order}.",
            "I was out when order {order} came. Where is it?",
        ],
        evidence=(
            "order: {order}\n"
            "item: {product}\n"
            "status: delivered at {clock}\n"
            "driver_note: left {fact}"
        ),
        reference="The parcel was left {fact}.",
        answers=[
            "The driver left your parcel {fact}.",
            "Sorry for the worry. The parcel was left {fact} at {clock}.",
            "Your parcel with the {product} was left **{fact}**.",
            "According to the driver's note, the parcel was left {fact}.",
        ],
        facts=[
            "in the garage",
            "at the post office",
            "with a neighbour",
            "in the garden shed",
            "at the reception desk",
        ],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "How much was refunded on order {order}?",
            "I sent back the {product} from order {order}. What did you refund?",
            "Can you confirm the refund amount for {order}?",
        ],
        evidence="order: {order}\nitem: {product}\nstatus: returned\nrefund_issued: {fact}",
        reference="The refund was {fact}.",
        answers=[
            "We refunded {fact} for order {order}.",
            ("Your refund was **{fact}**. It can take a few days to show on your statement."),
            "**Order {order}**\n\n- Item: {product}\n- Refund: {fact}",
            "The refund for your {product} came to {fact}.",
        ],
        facts=["$24.50", "$38.00", "$59.99", "$72.25", "$115.00", "$149.90"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "Which colour did I pick for the {product} in order {order}?",
            "Can you check the colour on order {order}?",
            "I can't remember what colour {product} I ordered ({order}).",
        ],
        evidence="order: {order}\nitem: {product}\ncolour: {fact}\nstatus: packing",
        reference="The {product} is {fact}.",
        answers=[
            "The {product} you ordered is {fact}.",
            "You chose the **{fact}** {product}. It is being packed now.",
            "Order {order} is for a {fact} {product}.",
            "I've looked it up: your {product} is {fact}.",
        ],
        facts=["black", "white", "red", "green", "blue", "yellow"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "Why is order {order} on hold?",
            "My {product} hasn't shipped. What's holding up {order}?",
            "It's been days and order {order} hasn't moved. Why?",
        ],
        evidence=(
            "order: {order}\nitem: {product}\nstatus: on hold since {clock}\nhold_reason: {fact}"
        ),
        reference="The order is on hold because {fact}.",
        answers=[
            "Your order is on hold because {fact}.",
            "Sorry about the wait. Order {order} is on hold because {fact}.",
            "**Status:** on hold\n\n**Reason:** {fact}",
            "We had to put the order on hold, since {fact}.",
        ],
        facts=[
            "the payment was declined",
            "the address is incomplete",
            "the item is out of stock",
            "the warehouse is flooded",
        ],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "Where do I collect order {order}?",
            "Which store has my {product}? Order {order}.",
            "I got a pickup text for {order} with no store name. Where is it?",
        ],
        evidence=(
            "order: {order}\n"
            "item: {product}\n"
            "status: ready for pickup\n"
            "pickup_store: {fact}\n"
            "billing_city: {other}"
        ),
        reference="The order is ready for pickup in {fact}.",
        answers=[
            "Your order is ready for pickup at our {fact} store.",
            "Order {order} is ready to collect in **{fact}**. Bring the order number.",
            "You can pick up the order now at the store in {fact}.",
            "The order is waiting for you to pick up in {fact}.",
        ],
        facts=["Leeds", "Bristol", "Glasgow", "Cardiff", "Belfast", "Oxford"],
        slots={"product": PRODUCTS},
    ),
]
