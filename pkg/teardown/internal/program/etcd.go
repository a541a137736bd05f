package program

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// WithEtcdEnvironment adds the ETCD_ variables as the flags that they stand for. A real flag wins.
func (p Program) WithEtcdEnvironment(environment map[string]string) Program {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if setting, isEtcds := strings.CutPrefix(name, "ETCD_"); isEtcds && p.Exists() {
			flags = append(flags, "--"+strings.ToLower(setting)+"="+environment[name])
		}
	}
	p.Args = slices.Insert(slices.Clone(p.Args), min(1, len(p.Args)), flags...)
	return p
}

// WithEtcdConfig takes the content of --config-file, which etcd obeys in place of every flag.
func (p Program) WithEtcdConfig(content string) (Program, error) {
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(content), &settings); err != nil {
		return p, err
	}
	p.Args = []string{p.Args[0], "--config-file=" + p.Flag("config-file")}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		setting := settings[name]
		if setting.Kind == yaml.ScalarNode {
			p.Args = append(p.Args, "--"+name+"="+setting.Value)
		}
		prefixes := map[string]string{"client-transport-security": "--", "peer-transport-security": "--peer-"}
		if prefix, isTLS := prefixes[name]; isTLS {
			for pair := range slices.Chunk(setting.Content, 2) {
				p.Args = append(p.Args, prefix+pair[0].Value+"="+pair[len(pair)-1].Value)
			}
		}
	}
	return p, nil
}

// EtcdData gives etcd's data folder as etcd sees it.
func (p Program) EtcdData() string {
	return p.Absolute(cmp.Or(p.Flag("data-dir"), cmp.Or(p.Flag("name"), "default")+".etcd"))
}

// UsesEtcd says whether an API server, if there still is one, stores its objects in that etcd.
func (p Program) UsesEtcd(etcd Program) bool {
	offered := slices.Concat(etcd.List("advertise-client-urls"), etcd.List("listen-client-urls"))
	offersDefault := len(offered) == 0 || strings.Contains(strings.Join(offered, ","), ":2379")
	return !p.Exists() || slices.ContainsFunc(p.List("etcd-servers"), func(url string) bool {
		isDefault := strings.HasSuffix(url, ":2379") && slices.ContainsFunc(HostsOf([]string{url}), IsLoopback)
		return slices.Contains(offered, url) || isDefault && offersDefault
	})
}

// IsLoopback says whether a host is the machine's name for itself.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
