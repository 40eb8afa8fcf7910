"""What people do with held mail: read it, release it, delete it, and hear about it."""
