"""Toyota Research Institute's Dataset Governance Policy, the layout of DDAD."""
