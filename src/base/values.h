/* Parsers for the values of settings. Each returns false, and leaves its result alone, for text that it rejects. */
#ifndef PCNTR_VALUES_H
#define PCNTR_VALUES_H

#include <stdbool.h>
#include <stdint.h>

enum pcntr_fabric_mode { PCNTR_FABRIC_AUTO, PCNTR_FABRIC_PASSIVE, PCNTR_FABRIC_DIRECT, PCNTR_FABRIC_OFF };
enum pcntr_code_mode { PCNTR_CODE_OFF, PCNTR_CODE_AUTO, PCNTR_CODE_SIGNAL };
enum pcntr_layout_kind { PCNTR_LAYOUT_PE, PCNTR_LAYOUT_HOST };

bool pcntr_parse_switch(const char *text, bool *value);
bool pcntr_parse_auto_or_off(const char *text, bool *value);
bool pcntr_parse_text(const char *text, const char **value);
bool pcntr_parse_interval(const char *text, uint64_t *ns);
bool pcntr_parse_size(const char *text, uint64_t *bytes);
bool pcntr_parse_count(const char *text, uint64_t *count);
bool pcntr_parse_pes(const char *text, const char **list);
bool pcntr_parse_cpus(const char *text, const char **list);
bool pcntr_parse_fabric(const char *text, enum pcntr_fabric_mode *mode);
bool pcntr_parse_code(const char *text, enum pcntr_code_mode *mode);
bool pcntr_parse_layout(const char *text, enum pcntr_layout_kind *layout);

/* Whether a list such as "0-15,64" has the number. */
bool pcntr_list_has(const char *list, uint64_t number);

#endif
