"""Every act of an admin, once. The command line and the console both call these."""
