package network

import (
	"regexp"
	"slices"
	"strings"
)

// Table is one table of iptables-save's output.
type Table struct {
	Name string
	// Chains leaves out the built-in ones, whose policies are never touched.
	Chains []string
	Rules  []Rule
}

// Rule is an -A line.
type Rule struct {
	// Text starts with the chain's name.
	Text          string
	chain, target string
	comments      []string
	// options are those other than the comments and the target.
	options []string
}

// ParseTables reads the output of iptables-save.
func ParseTables(saved string) []Table {
	var tables []Table
	for line := range strings.SplitSeq(saved, "\n") {
		if name, starts := strings.CutPrefix(line, "*"); starts {
			tables = append(tables, Table{Name: name})
		}
		if len(tables) == 0 {
			continue
		}
		table := &tables[len(tables)-1]
		if fields := strings.Fields(line); strings.HasPrefix(line, ":") && len(fields) > 1 && fields[1] == "-" {
			table.Chains = append(table.Chains, fields[0][1:])
		} else if text, isRule := strings.CutPrefix(line, "-A "); isRule {
			table.Rules = append(table.Rules, parseRule(text))
		}
	}
	return tables
}

var (
	ruleWord = regexp.MustCompile(`"(?:\\.|[^"\\])*"|\S+`)
	escaped  = regexp.MustCompile(`\\(.)`)
)

func parseRule(text string) Rule {
	rule := Rule{Text: text}
	words := append(ruleWord.FindAllString(text, -1), "", "")
	rule.chain = words[0]
	for i := 1; words[i] != ""; i++ {
		switch word, next := words[i], words[i+1]; {
		case word == "--comment":
			if unquoted, quoted := strings.CutPrefix(next, `"`); quoted {
				next = escaped.ReplaceAllString(strings.TrimSuffix(unquoted, `"`), "$1")
			}
			rule.comments = append(rule.comments, next)
		case word == "-j" || word == "-g":
			rule.target = next
		case word == "-m" && next == "comment":
		default:
			rule.options = append(rule.options, word)
			continue
		}
		i++
	}
	return rule
}

func (r Rule) hasComment(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(r.comments, pattern.MatchString)
}

// Removal is what goes from one table.
type Removal struct {
	Table string
	// Rules stand in chains that stay.
	Rules  []Rule
	Chains []string
	// Pinned chains are ours, but a rule of the administrator's leads to them. They are only emptied.
	Pinned []string
	// Emptied are the pinned chains that still hold rules.
	Emptied []string
	// SetsInUse are the IP sets that the rules which stay refer to.
	SetsInUse []string
}

// Filter picks out of a table what the pod network, kube-proxy and the DNS cache put there.
func (id Identity) Filter(table Table, links []Link) Removal {
	dnsCache := addressesOn(links, dnsCacheLink)
	ours := id.ownChains(table)
	removal := Removal{Table: table.Name}
	hasRules := map[string]bool{}
	for _, rule := range table.Rules {
		hasRules[rule.chain] = true
		inCustomChain := slices.Contains(table.Chains, rule.chain)
		switch {
		case ours[rule.chain]:
		case rule.hasComment(signature), ours[rule.target] && rule.isHook(inCustomChain),
			!inCustomChain && (rule.isKubeRouters() || rule.isForDNSCache(dnsCache)):
			removal.Rules = append(removal.Rules, rule)
		default:
			removal.SetsInUse = union(removal.SetsInUse, rule.sets())
			if ours[rule.target] {
				removal.Pinned = union(removal.Pinned, []string{rule.target})
			}
		}
	}
	for _, chain := range table.Chains {
		if pinned := slices.Contains(removal.Pinned, chain); pinned && hasRules[chain] {
			removal.Emptied = append(removal.Emptied, chain)
		} else if ours[chain] && !pinned {
			removal.Chains = append(removal.Chains, chain)
		}
	}
	return removal
}

func (r Rule) sets() []string {
	var sets []string
	for i, option := range r.options[:max(0, len(r.options)-1)] {
		if option == "--match-set" || option == "--add-set" || option == "--del-set" {
			sets = append(sets, r.options[i+1])
		}
	}
	return sets
}

// IsEmpty says that nothing is left to do.
func (r Removal) IsEmpty() bool { return len(r.Rules)+len(r.Chains)+len(r.Emptied) == 0 }

// Restore is the input for `iptables-restore --noflush`, which applies it at once or not at all.
func (r Removal) Restore() string {
	lines := []string{"*" + r.Table}
	for _, rule := range r.Rules {
		lines = append(lines, "-D "+rule.Text)
	}
	for _, chain := range slices.Concat(r.Chains, r.Emptied) {
		lines = append(lines, "-F "+chain)
	}
	for _, chain := range r.Chains {
		lines = append(lines, "-X "+chain)
	}
	return strings.Join(append(lines, "COMMIT\n"), "\n")
}
