"""Pictures of what denoising did."""
