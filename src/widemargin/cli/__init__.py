"""The `widemargin` command. Each subcommand imports only what it needs."""
