"""Released shapes that today's operator no longer has. Nothing else imports from here."""
