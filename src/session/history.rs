//! Running backwards through a recorded history.
