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
	case felixProtocol, kubeRouterProtocol:
		return true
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

// kube-router has one table for traffic from pods, one for direct server return, and one for external addresses.
var kubeRouterRule = regexp.MustCompile(`(?m)^(\d+):\s+(from [^\n]*lookup (7[789]))\s*$`)

// RoutingRules picks the pod network's out of `ip -Numeric rule`. Any administrator may choose those tables,
// so they count only on a machine whose record or IP sets show kube-router.
func (id Identity) RoutingRules(listed string, sets []string) []RoutingRule {
	isKubeRouters := func(set string) bool { return strings.Contains(set, "kube-router-") }
	if !slices.Contains(id.Bridges, "kube-bridge") && !slices.ContainsFunc(sets, isKubeRouters) {
		return nil
	}
	var rules []RoutingRule
	for _, match := range kubeRouterRule.FindAllStringSubmatch(listed, -1) {
		rules = append(rules, RoutingRule{Text: match[2], Priority: match[1], Table: match[3]})
	}
	return rules
}
