package sshclient

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// maxHops also ends a ProxyJump loop.
const maxHops = 16

// A destination may come from a file that someone else wrote, and ssh_config can splice it into
// a shell command. So these admit nothing that ssh or a shell would read as syntax.
var (
	hostPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)
	userPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)
	// Some gateways put the target in the user's name. The user's own ssh_config may do that.
	configuredUserPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@:#-]*$`)
)

// Hop is one SSH destination. An empty User or a zero Port leaves that to ssh_config.
type Hop struct {
	User string
	Host string
	Port uint16
}

// Route lists the hops to a host, in the order that they are reached.
type Route []Hop

// ParseRoute reads ssh's ProxyJump syntax: comma-separated [ssh://][USER@]HOST[:PORT].
func ParseRoute(text string) (Route, error) { return parseHops(strings.Split(text, ","), userPattern) }

// parseProxyJump is ParseRoute for ssh_config's own, where ssh lets spaces follow a comma.
func parseProxyJump(text string) (Route, error) {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parseHops(parts, configuredUserPattern)
}

func parseHops(parts []string, users *regexp.Regexp) (Route, error) {
	if len(parts) > maxHops {
		return nil, fmt.Errorf("it has more than %d hops", maxHops)
	}
	route := make(Route, len(parts))
	for i, part := range parts {
		hop, err := parseHop(part, users)
		if err != nil {
			return nil, err
		}
		route[i] = hop
	}
	return route, nil
}

func parseHop(text string, users *regexp.Regexp) (Hop, error) {
	var hop Hop
	if rest, isURI := strings.CutPrefix(text, "ssh://"); isURI {
		text = strings.TrimSuffix(rest, "/")
	}
	if strings.Contains(text, "://") {
		return Hop{}, errors.New("only ssh:// can stand before a host")
	}
	at := strings.LastIndex(text, "@")
	if at >= 0 {
		if at == 0 {
			return Hop{}, errors.New("the user before @ is empty")
		}
		hop.User = text[:at]
		text = text[at+1:]
	}
	host, port, hasPort, err := splitPort(text)
	if err != nil {
		return Hop{}, err
	}
	hop.Host = host
	if hasPort {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Hop{}, errors.New("the port is not a number from 1 to 65535")
		}
		hop.Port = uint16(number)
	}
	return hop, hop.validate(users)
}

func splitPort(text string) (host, port string, hasPort bool, err error) {
	inner, bracketed := strings.CutPrefix(text, "[")
	if !bracketed {
		if strings.Count(text, ":") > 1 {
			return "", "", false, errors.New("an IPv6 address needs brackets, as in [2001:db8::1]:22")
		}
		host, port, hasPort = strings.Cut(text, ":")
		return host, port, hasPort, nil
	}
	host, rest, closed := strings.Cut(inner, "]")
	port, hasPort = strings.CutPrefix(rest, ":")
	if !closed || (rest != "" && !hasPort) {
		return "", "", false, errors.New("the brackets do not enclose the host")
	}
	return host, port, hasPort, nil
}

func (h Hop) validate(users *regexp.Regexp) error {
	switch {
	case h.Host == "":
		return errors.New("the host is empty")
	case strings.HasPrefix(h.Host, "-") || strings.HasPrefix(h.User, "-"):
		return errors.New(`it starts with "-", as an ssh option does`)
	case h.User != "" && !users.MatchString(h.User):
		return errors.New("the user may hold only letters, digits and _ . + @ -")
	case !hostPattern.MatchString(h.Host) && !isIPv6(h.Host):
		return errors.New("the host may hold only letters, digits and _ . + -")
	}
	return nil
}

func isIPv6(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && (address.Zone() == "" || hostPattern.MatchString(address.Zone()))
}

// String gives the hop as ParseRoute reads it.
func (h Hop) String() string {
	text := h.Host
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if h.User != "" {
		text = h.User + "@" + text
	}
	if h.Port != 0 {
		text += ":" + strconv.Itoa(int(h.Port))
	}
	return text
}

// String gives the route as ParseRoute reads it.
func (r Route) String() string {
	hops := make([]string, len(r))
	for i, hop := range r {
		hops[i] = hop.String()
	}
	return strings.Join(hops, ",")
}
