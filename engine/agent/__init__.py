"""A distributional Rainbow agent for any state size and action grid."""
