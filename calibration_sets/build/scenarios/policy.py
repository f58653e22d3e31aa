"""Questions that a passage of policy answers."""

from calibration_sets.build.scenario import Scenario
from calibration_sets.build.scenarios.vocabulary import PLANS, PRODUCTS

SCENARIOS = [
    Scenario(
        requests=[
            "How long do I have to send back the {product} I bought?",
            "I've changed my mind about the {product}. What is the return window?",
            ("Got a {product} as a gift and don't need it. How many days do I have to return it?"),
        ],
        evidence=(
            "Returns policy, section 2: Unused goods may be returned within {fact} of "
            "delivery. Gift cards cannot be returned. Keep the original packaging."
        ),
        reference="The {product} can be returned within {fact}.",
        answers=[
            "You can return the {product} within {fact} of delivery.",
            (
                "No problem. The {product} can be returned within **{fact}**, as long as it "
                "is unused."
            ),
            "You have {fact} to return the {product}. Please keep the original packaging.",
            "Our return window for the {product} is {fact}, counted from delivery.",
        ],
        facts=["14 days", "21 days", "30 days", "45 days", "60 days", "90 days"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "How long is the warranty on the {product}?",
            "Before I buy the {product}: what warranty does it come with?",
            "My {product} has started to rattle. How long is it covered for?",
        ],
        evidence=(
            "Warranty terms: The {product} is covered against manufacturing faults for "
            "{fact}. Accidental damage is excluded. Proof of purchase is required."
        ),
        reference="The warranty on the {product} lasts {fact}.",
        answers=[
            "The {product} has a warranty of {fact}.",
            (
                "Your {product} is under warranty for {fact}. Keep your receipt in case you "
                "need to claim."
            ),
            (
                "**Warranty**\n"
                "\n"
                "- The {product} is covered for {fact}.\n"
                "- You will need proof of purchase."
            ),
            ("The warranty on your {product} runs for {fact} and covers manufacturing faults."),
        ],
        facts=["6 months", "18 months", "two years", "three years", "five years"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "What does express shipping cost for a {product}?",
            "I need the {product} by tomorrow. How much is express?",
            "Is there a charge for express shipping? It's just one {product}.",
        ],
        evidence=(
            "Shipping rates: Standard (3 to 5 working days) is free. Express (next "
            "working day) is {fact} per order. Orders placed after 16:00 ship the next "
            "day."
        ),
        reference="Express shipping costs {fact}.",
        answers=[
            "Express shipping costs {fact} per order.",
            "It is {fact} for express shipping. Order before 16:00 and it leaves today.",
            "You would pay **{fact}** for express shipping on the {product}.",
            "Happy to help! The charge for express shipping is {fact}.",
        ],
        facts=["$6", "$9", "$12", "$15", "$18", "$25"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "We're on the {plan} plan. How many seats do we get?",
            "Can I add more colleagues? What is the user limit on {plan}?",
            "What's the seat cap for the {plan} plan?",
        ],
        evidence=(
            "Plan limits: {plan} includes up to {fact}. Read-only guests do not use a "
            "seat. Admins can reassign seats at any time."
        ),
        reference="The {plan} plan includes {fact}.",
        answers=[
            "The {plan} plan comes with {fact}.",
            "You get {fact} on the {plan} plan. An admin can reassign them at any time.",
            "Your {plan} plan includes **{fact}**.",
            "There are {fact} included in the {plan} plan.",
        ],
        facts=["5 seats", "10 seats", "25 seats", "40 seats", "75 seats"],
        slots={"plan": PLANS},
    ),
    Scenario(
        requests=[
            "Where is our data stored? We're on {plan} and our auditor is asking.",
            "Which country hosts the data for {plan} workspaces?",
            "For a compliance form: where do you keep {plan} customer data?",
        ],
        evidence=(
            "Data residency: Data of {plan} workspaces, backups included, is stored in "
            "{fact}. The marketing site is served from {other}."
        ),
        reference="The data is stored in {fact}.",
        answers=[
            "Your data is stored in {fact}.",
            "We keep customer data in {fact}, and that includes backups.",
            "For the form: customer data on the {plan} plan is hosted in **{fact}**.",
            "All of your workspace's data is held in {fact}.",
        ],
        facts=["Ireland", "Germany", "Canada", "Australia", "Japan", "Sweden"],
        slots={"plan": PLANS},
    ),
    Scenario(
        requests=[
            "I deleted a project by mistake. How long do you keep it?",
            "How long do deleted projects stay recoverable on {plan}?",
            "What's the retention period for deleted projects?",
        ],
        evidence=(
            "Retention: On {plan}, deleted projects stay in the trash for {fact} and are "
            "then erased. Restore them under Settings > Trash."
        ),
        reference="Deleted projects are kept for {fact}.",
        answers=[
            "We keep deleted projects for {fact}.",
            (
                "Deleted projects are kept for {fact}. To get one back:\n"
                "\n"
                "1. Open **Settings**.\n"
                "2. Choose **Trash**.\n"
                "3. Select the project."
            ),
            "A deleted project stays in the trash for {fact}.",
            "Don't worry: deleted projects are retained for {fact}.",
        ],
        facts=["7 days", "15 days", "30 days", "60 days", "90 days"],
        slots={"plan": PLANS},
    ),
    Scenario(
        requests=[
            "Do you have a discount for charities?",
            "We are a registered charity looking at {plan}. What discount applies?",
            "What do charities get off the {plan} plan?",
        ],
        evidence=(
            "Discounts: Registered charities receive {fact} off any plan. Schools receive"
            " {other} off. Discounts cannot be combined."
        ),
        reference="Charities get a {fact} discount.",
        answers=[
            "Registered charities get {fact} off.",
            "Yes, we offer charities a discount of **{fact}** on the {plan} plan.",
            ("As a charity you receive a {fact} discount. Just send us your registration number."),
            "The charity discount is {fact}.",
        ],
        facts=["10%", "15%", "25%", "30%", "40%", "50%"],
        slots={"plan": PLANS},
    ),
    Scenario(
        requests=[
            "I returned the {product}. How will I get my money back?",
            "How is the refund paid if I send back a sale {product}?",
            "The {product} was a sale item. What form does the refund take?",
        ],
        evidence=(
            "Refunds, sale items: Refunds are issued as {fact} once the warehouse has "
            "inspected the goods."
        ),
        reference="The refund is issued as {fact}.",
        answers=[
            "You will get your refund as {fact}.",
            "Once we have inspected the {product}, the refund is issued as {fact}.",
            "For sale items we pay the refund as **{fact}**.",
            "Thanks for checking. Your refund will come as {fact}.",
        ],
        facts=["store credit", "a bank transfer", "a cheque by post"],
        slots={"product": PRODUCTS},
    ),
    Scenario(
        requests=[
            "What's the biggest file I can upload on {plan}?",
            "My upload keeps being rejected. What is the size limit?",
            "Is there a maximum upload size? We use {plan}.",
        ],
        evidence=(
            "Usage limits, {plan}: One upload may be at most {fact}. Archives count by "
            "their compressed size."
        ),
        reference="The upload limit is {fact}.",
        answers=[
            "The upload limit on your plan is {fact}.",
            "Uploads are limited to **{fact}**. Compressing the file may help.",
            "The maximum upload size is {fact}.",
            "On {plan}, the limit for an upload is {fact}.",
        ],
        facts=["25 MB", "100 MB", "250 MB", "2 GB", "5 GB"],
        slots={"plan": PLANS},
    ),
]
