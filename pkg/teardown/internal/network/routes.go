package network

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// KernelRoute is an entry of `ip -json route`.
type KernelRoute struct {
	Type        string `json:"type"`
	Destination string `json:"dst"`
	Gateway     string `json:"gateway"`
	Device      string `json:"dev"`
	Protocol    string `json:"protocol"`
	Metric      int    `json:"metric"`
}

// ParseRoutes reads ip's JSON, which is empty text where there is no route.
func ParseRoutes(output string) ([]KernelRoute, error) {
	var routes []KernelRoute
	if strings.TrimSpace(output) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(output), &routes); err != nil {
		return nil, fmt.Errorf("the output of ip cannot be read: %w", err)
	}
	return routes, nil
}

// The numbers with which these programs sign their routes.
const (
	felixProtocol      = "80"
	kubeRouterProtocol = "17"
)

// Owns says whether the pod network made the route. One on a link of its own goes with the link.
func (id Identity) Owns(route KernelRoute) bool {
	switch route.Protocol {
	case felixProtocol:
		return true
	case kubeRouterProtocol:
		return id.hasKubeRouter() && route.Destination != "default"
	case "bird": // the administrator may run BIRD too
		return isWithin(route.Destination, id.Ranges)
	case "", "boot":
		return isWithin(route.Destination, id.FlannelRanges)
	}
	return false
}

// isWithin takes an address or a CIDR range.
func isWithin(text string, ranges []netip.Prefix) bool {
	inner, err := netip.ParsePrefix(text)
	if address, notSingle := netip.ParseAddr(text); notSingle == nil {
		inner, err = address.Prefix(address.BitLen())
	}
	return err == nil && slices.ContainsFunc(ranges, func(outer netip.Prefix) bool {
		return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	})
}

// Selector gives the words that make `ip route del` match this route and no other.
func (r KernelRoute) Selector() []string {
	words := slices.DeleteFunc([]string{r.Type, r.Destination}, func(word string) bool { return word == "" })
	options := [][2]string{{"via", r.Gateway}, {"dev", r.Device}, {"proto", r.Protocol}, {"metric", strconv.Itoa(r.Metric)}}
	for _, option := range options {
		if option[1] != "" && option[1] != "0" {
			words = append(words, option[:]...)
		}
	}
	return words
}

// RoutingRule is a line of `ip rule`.
type RoutingRule struct{ Text, Priority, Table string }

const kubeRouterBridge = "kube-bridge"

func (id Identity) hasKubeRouter() bool { return slices.Contains(id.Bridges, kubeRouterBridge) }

// Seeing adds what the pod network's IP sets show of a kube-router whose configuration is gone.
func (id Identity) Seeing(sets []string) Identity {
	if slices.ContainsFunc(sets, func(set string) bool { return strings.Contains(set, "kube-router-") }) {
		return id.Merge(Identity{Bridges: []string{kubeRouterBridge}})
	}
	return id
}

var (
	routingRule = regexp.MustCompile(`(?m)^(\d+):\s+(.*lookup (\d+))\s*$`)
	// kube-router has one table for traffic from pods, one for direct server return, and one for external addresses.
	kubeRouterRule = regexp.MustCompile(`^from (\S+/\d+ lookup 77|all fwmark \S+ lookup 78|all lookup 79)$`)
)

// RoutingRules picks kube-router's out of `ip -Numeric rule`. Any administrator may choose those tables,
// so one that another rule names stays.
func (id Identity) RoutingRules(listed string) []RoutingRule {
	var rules []RoutingRule
	shared := map[string]bool{}
	for _, match := range routingRule.FindAllStringSubmatch(listed, -1) {
		rule := RoutingRule{Text: match[2], Priority: match[1], Table: match[3]}
		if id.hasKubeRouter() && kubeRouterRule.MatchString(rule.Text) {
			rules = append(rules, rule)
		} else {
			shared[rule.Table] = true
		}
	}
	return slices.DeleteFunc(rules, func(rule RoutingRule) bool { return shared[rule.Table] })
}
