"""The explorers and figures that several lectures share, and that accept any optimizer."""
