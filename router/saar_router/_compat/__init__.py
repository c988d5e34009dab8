"""Released names and shapes that today's code no longer has. Nothing else imports from here."""
