"""Working-size views, color features, receptive fields and change detection."""
