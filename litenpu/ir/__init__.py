"""The float and int8 graphs, and what they mean. No addresses, commands or configurations."""
