"""What findings are made from, and the pieces that several of them use. No finding lives here."""
