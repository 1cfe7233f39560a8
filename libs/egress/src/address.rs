//! Which addresses may be called.

use std::{
    net::IpAddr,
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;

pub const REFUSAL: &str =
    "it must use https and a public address, unless the operator allows its network";

/// IANA's special-purpose blocks. In IPv6, all outside `2000::/3` is special too.
const SPECIAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 \
    203.0.113.0/24 224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

static SPECIAL_NETWORKS: LazyLock<Option<Vec<IpNet>>> =
    LazyLock::new(|| SPECIAL.split_whitespace().map(|network| network.parse().ok()).collect());

#[derive(Clone)]
pub struct Filter {
    pub allowed: Arc<[IpNet]>,
    pub has_tls: bool,
}

impl Filter {
    pub fn passes(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let holds = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        holds(&self.allowed)
            || (self.has_tls && SPECIAL_NETWORKS.as_ref().is_some_and(|special| !holds(special)))
    }
}

#[cfg(test)]
mod tests {
    use crate::Egress;

    #[test]
    fn only_public_addresses_over_tls_pass_unless_a_network_is_allowed() {
        let passes = |egress: &Egress, url: &str| egress.check(url).is_ok();
        let strict = Egress::default();
        let lenient = Egress::new(vec!["10.1.0.0/16".parse().unwrap()]);
        for url in ["https://1.2.3.4", "https://[2600::1]", "https://example.com/a"] {
            assert!(passes(&strict, url), "{url}");
            assert!(!passes(&strict, &url.replace("https", "http")), "{url}");
        }
        for host in [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0.0.0.0",
            "10.2.0.1",
            "100.64.0.1",
            "169.254.0.1",
            "172.31.0.1",
            "192.168.0.1",
            "255.255.255.255",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
            "[fd00::1]",
            "[fe80::1]",
            "user:secret@example.com",
        ] {
            assert!(!passes(&lenient, &format!("https://{host}/")), "{host}");
        }
        assert!(passes(&lenient, "http://10.1.2.3:8080/") && !passes(&lenient, "http://1.2.3.4/"));
        assert!(!passes(&lenient, "file:///tmp/preview"));
    }
}
