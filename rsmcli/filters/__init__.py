"""Matched filters: from frames to the evidence for a point source on each pixel of the sky."""
