"""Files in, upright pixels and facts out. The user's media is only ever read."""
