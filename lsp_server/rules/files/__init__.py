"""Files that cannot be checked, and failures of our own. Other layers report these; the pages are here."""
