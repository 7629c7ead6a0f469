"""Quick fixes and saved passes as code actions on models, and the review of an edit before it is saved."""
