#include "fabric/libfabric/provider.h"

#include <stdio.h>

#include "base/settings.h"
#include "base/symbols.h"

/* From the source of libfabric. The tests cover each habit, on the provider or on a stand-in for it. */
static const struct pcntr_provider providers[] = {
    {.name = "sockets", .adds_errors = true, .always_safe = true, .blurs_atomics = true, .narrow_counters = true},
    {.name = "tcp", .remote_is_mute = true},
    {.name = "net", .remote_is_mute = true},
    {.name = "ofi_rxm", .remote_is_mute = true},
    {.name = "psm2", .blurs_atomics = true},
    {.name = "psm3", .blurs_atomics = true},
    {.name = "verbs", .blurs_atomics = true},
};

/* By version, since dlsym can give the oldest. RTLD_NEXT misses a libfabric that a runtime's plug-in loaded. */
void *pcntr_libfabric_find(const char *name, const char *version)
{
    void *symbol = dlvsym(RTLD_NEXT, name, version);
    void *library = symbol ? NULL : dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        symbol = dlvsym(library, name, version);
        dlclose(library);
    }
    return symbol ? symbol : pcntr_find_next(name);
}

static bool has_hooks(void)
{
    /* FI_HOOK can come from libfabric's configuration file as well. */
    char *hooks = getenv("FI_HOOK");
    int (*get)(void *, const char *, void *) =
        (int (*)(void *, const char *, void *))pcntr_libfabric_find("fi_param_get", "FABRIC_1.0");
    if (!hooks && get && pcntr_settings()->fabric != PCNTR_FABRIC_PASSIVE)
        get(NULL, "hook", &hooks);
    return hooks && *hooks;
}

/* In a stack such as "tcp;ofi_rxm", the last is the one that the runtime talks to. */
static const char *top_name(const struct fi_info *info)
{
    const char *stack = info->fabric_attr && info->fabric_attr->prov_name ? info->fabric_attr->prov_name : "";
    const char *separator = strrchr(stack, ';');
    return separator ? separator + 1 : stack;
}

static struct pcntr_subject subject_of(const struct pcntr_provider *provider)
{
    return (struct pcntr_subject){provider->name, (int)FI_MAJOR(provider->version), (int)FI_MINOR(provider->version)};
}

bool pcntr_provider_is_listed(const struct pcntr_provider *provider, enum pcntr_action action)
{
    return pcntr_is_safe(action, subject_of(provider));
}

bool pcntr_provider_allows(const struct pcntr_provider *provider, enum pcntr_action action)
{
    return pcntr_may(action, subject_of(provider));
}

struct pcntr_provider pcntr_provider_of(const struct fi_info *info, uint32_t version)
{
    struct pcntr_provider provider = {0};
    for (size_t index = 0; index < sizeof providers / sizeof *providers; index++)
        if (strcmp(providers[index].name, top_name(info)) == 0)
            provider = providers[index];
    snprintf(provider.name, sizeof provider.name, "%s", top_name(info));
    provider.version = version;
    bool is_known = pcntr_provider_is_listed(&provider, PCNTR_SAFE_READ_COUNTERS);
    provider.has_hooks = is_known && has_hooks();
    /* Under a hook, or where rxm hands its counters through to tcp, completions go to an inner counter, unseen. */
    bool hands_through =
        strcmp(provider.name, "ofi_rxm") == 0 && (!info->ep_attr || info->ep_attr->protocol != FI_PROTO_RXM);
    bool adds_in_sight = is_known && !provider.has_hooks && !hands_through;
    provider.hookable = adds_in_sight && pcntr_provider_is_listed(&provider, PCNTR_SAFE_HOOK_COUNTERS);
    provider.adds_errors = provider.hookable || (adds_in_sight && provider.adds_errors);
    provider.takes_counters = pcntr_provider_is_listed(&provider, PCNTR_SAFE_BIND_COUNTERS);
    return provider;
}

bool pcntr_provider_needs_its_table(const struct pcntr_provider *provider, const struct fi_info *info)
{
    return strcmp(provider->name, "tcp") == 0 && provider->version >= FI_VERSION(2, 0) && info->ep_attr &&
           info->ep_attr->type == FI_EP_RDM && info->domain_attr->threading == FI_THREAD_COMPLETION;
}
