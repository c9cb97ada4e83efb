"""A unit's tree as a pyvis network, and where its nodes stand."""
