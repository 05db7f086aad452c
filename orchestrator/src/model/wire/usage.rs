//! The tokens that a provider bills.

use serde_json::Value;

use super::Wire;
use super::format::list;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tokens {
    /// Those read from and written to the cache are included.
    pub input: u64,
    pub cache_read: u64,
    pub cache_written: u64,
    /// Of those written, the ones that are kept for an hour or more.
    pub cache_written_long: u64,
    /// Reasoning is included.
    pub output: u64,
}

impl Tokens {
    pub(super) fn read(wire: Wire, usage: &Value) -> Option<Self> {
        // Anthropic bills a compaction, and leaves it out of the totals.
        let compactions = list(&usage["iterations"]).iter().filter(|part| part["type"] == "compaction");
        let count = |path: &str| -> u64 {
            [usage].into_iter().chain(compactions.clone()).filter_map(|part| part.pointer(path)?.as_u64()).sum()
        };
        usage[if wire == Wire::Chat { "prompt_tokens" } else { "input_tokens" }].as_u64()?;
        Some(match wire {
            Wire::Chat => Self {
                input: count("/prompt_tokens"),
                cache_read: count("/prompt_tokens_details/cached_tokens").max(count("/prompt_cache_hit_tokens")),
                cache_written: count("/prompt_tokens_details/cache_write_tokens"),
                cache_written_long: 0,
                // Some providers count reasoning only in the total.
                output: count("/completion_tokens").max(count("/total_tokens").saturating_sub(count("/prompt_tokens"))),
            },
            Wire::Responses => Self {
                input: count("/input_tokens"),
                cache_read: count("/input_tokens_details/cached_tokens"),
                cache_written: count("/input_tokens_details/cache_write_tokens"),
                cache_written_long: count("/input_tokens_details/cache_write_tokens_details/ttl_12h_tokens"),
                output: count("/output_tokens"),
            },
            Wire::Messages => {
                let (cache_read, cache_written) =
                    (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
                Self {
                    input: count("/input_tokens") + cache_read + cache_written,
                    cache_read,
                    cache_written,
                    cache_written_long: count("/cache_creation/ephemeral_1h_input_tokens"),
                    output: count("/output_tokens"),
                }
            }
        })
    }
}
