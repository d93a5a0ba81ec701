"""Many runs that differ in a few fields, and the table that compares them."""
