"""The web app. Each subpackage is a feature, with its own routes, templates and static files."""
