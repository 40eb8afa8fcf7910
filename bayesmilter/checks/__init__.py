"""What DNS can tell about a message: who signed it, and who may send it."""
