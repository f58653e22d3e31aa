"""Tables, migrations and queries. Permissions are checked above this layer."""
