"""Training pairs made on the fly: clean anatomy, then the noise that a scanner adds to it."""
