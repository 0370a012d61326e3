"""`make figures`: measures what the manual states, records it, and writes it into the pages."""
