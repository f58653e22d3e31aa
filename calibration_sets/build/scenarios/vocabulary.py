"""Words that several task types share."""

PRODUCTS = [
    "kettle",
    "desk lamp",
    "backpack",
    "monitor",
    "office chair",
    "blender",
    "keyboard",
    "rain jacket",
    "tent",
    "coffee grinder",
    "printer",
    "bookshelf",
]
SERVICES = [
    "checkout-api",
    "search-api",
    "billing-worker",
    "auth-gateway",
    "image-resizer",
    "inventory-sync",
    "mail-relay",
    "report-builder",
]
PLANS = ["Starter", "Team", "Business", "Studio"]
