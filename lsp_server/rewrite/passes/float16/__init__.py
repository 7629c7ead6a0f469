"""The pass `float16`: what operators allow, which numbers are at risk, the plan, and then the edit."""
