"""Making a model smaller by removing heads, and showing what that costs."""
