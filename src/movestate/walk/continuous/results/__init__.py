"""What follows from a fitted continuous walk."""
