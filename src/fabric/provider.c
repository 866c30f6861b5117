#include "fabric/provider.h"

/* From the sources of libfabric 1.17 and 2.6, and held to them by the tests. */
static const struct pcntr_provider providers[] = {
    {.name = "shm", .hookable = true, .takes_counters = true},
    {.name = "sockets", .takes_counters = true, .always_safe = true, .blurs_atomics = true, .narrow_counters = true},
    {.name = "tcp", .hookable = true, .remote_is_mute = true},
    {.name = "net", .hookable = true, .remote_is_mute = true},
    {.name = "ofi_rxm", .hookable = true, .remote_is_mute = true},
};

/* In a stack such as "tcp;ofi_rxm", the last is the one that the runtime talks to. */
static const char *top_name(const struct fi_info *info)
{
    const char *stack = info->fabric_attr && info->fabric_attr->prov_name ? info->fabric_attr->prov_name : "";
    const char *separator = strrchr(stack, ';');
    return separator ? separator + 1 : stack;
}

struct pcntr_provider pcntr_provider_of(const struct fi_info *info, bool has_hooks)
{
    struct pcntr_provider provider = {.name = ""};
    for (size_t index = 0; index < sizeof providers / sizeof *providers; index++)
        if (strcmp(providers[index].name, top_name(info)) == 0)
            provider = providers[index];
    /* rxm can hand its counters through to tcp. Either way, the counter that counts is not the one that we see. */
    bool hands_through =
        strcmp(provider.name, "ofi_rxm") == 0 && (!info->ep_attr || info->ep_attr->protocol != FI_PROTO_RXM);
    if (has_hooks || hands_through)
        provider.hookable = false;
    return provider;
}

bool pcntr_provider_needs_its_table(const struct pcntr_provider *provider, const struct fi_info *info,
                                    uint32_t library_version)
{
    return strcmp(provider->name, "tcp") == 0 && library_version >= FI_VERSION(2, 0) && info->ep_attr &&
           info->ep_attr->type == FI_EP_RDM && info->domain_attr->threading == FI_THREAD_COMPLETION;
}
