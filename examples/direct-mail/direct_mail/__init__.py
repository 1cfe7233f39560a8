"""A direct-mail SaaS whose assistants spend through Outlay."""
