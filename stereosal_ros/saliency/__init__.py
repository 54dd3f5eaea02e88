"""Saliency models: views in, maps out."""
