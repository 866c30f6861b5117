/* Command lines of the form --name VALUE. */
#ifndef OPTIONS_H
#define OPTIONS_H

struct option_spec {
    const char *name;
    int *value; /* holds the default; receives the number, or the index of the choice */
    int least, most;
    const char *const *choices; /* ends with NULL; or NULL for a number from `least` to `most` */
};

/* `specs` ends with an empty entry. A bad command line ends the job with a usage message. */
void options_parse(int argc, char **argv, const struct option_spec *specs);

#endif
