"""What the locks need: sessions, and who issued what."""
