"""Many runs: which they are, where they are carried out, and what is kept of them."""
