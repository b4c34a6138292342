/* The environment variables that make runtimes name the code that they generate. */
#pragma once

/* Adds them to our own environment. What the user has set stays, and takes precedence. */
void jit_env_set(void);
/* Tells the user which that would set. */
void jit_env_announce(void);
