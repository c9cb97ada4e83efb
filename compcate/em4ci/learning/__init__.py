"""Learning a network with latents from samples, by EM on each c-component."""
