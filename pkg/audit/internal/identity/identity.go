// Package identity says whose a credential is, and whether another one is the same person's.
package identity

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Identity is a user's name and groups. The zero value is one that cannot be read.
type Identity struct {
	Name   string
	Groups []string
}

var (
	// adminGroups may do anything. kubeadm's admin.conf moved from the first to the second in 1.29.
	adminGroups = []string{"system:masters", "kubeadm:cluster-admins"}
	// adminNames are what installers call the administrator: kubeadm; k3s, RKE2 and OpenShift; RKE;
	// and k0s, Talos, MicroK8s and clusters built by hand.
	adminNames = []string{"kubernetes-admin", "kubernetes-super-admin", "system:admin", "kube-admin", "admin"}
)

// OfCertificate reads a client certificate as the API server does.
func OfCertificate(certificate *x509.Certificate) Identity {
	return Identity{Name: certificate.Subject.CommonName, Groups: certificate.Subject.Organization}
}

// OfToken reads a JWT's claims. Any other token does not say whose it is.
func OfToken(token string) Identity {
	claims := claimsOf(token)
	return Identity{Name: claims.Sub, Groups: claims.Groups}
}

// IsKnown is false for the zero value.
func (i Identity) IsKnown() bool { return i.Name != "" }

// IsInstallersAdmin is true of the user in a control plane's own admin kubeconfig.
func (i Identity) IsInstallersAdmin() bool { return i.isAdmin() && slices.Contains(adminNames, i.Name) }

// IsSuperuser is past RBAC, so that no binding limits it and nothing but a new CA revokes it.
func (i Identity) IsSuperuser() bool { return slices.Contains(i.trimmed().Groups, "system:masters") }

// IsNode is a kubelet's.
func (i Identity) IsNode() bool {
	i = i.trimmed()
	return strings.HasPrefix(i.Name, "system:node:") || slices.Contains(i.Groups, "system:nodes")
}

// trimmed is who an aggregated API sees: the name and groups reach it in HTTP headers, which lose their outer spaces.
func (i Identity) trimmed() Identity {
	seen := Identity{Name: strings.TrimSpace(i.Name)}
	for _, group := range i.Groups {
		seen.Groups = append(seen.Groups, strings.TrimSpace(group))
	}
	return seen
}

// IsRenewable is a person's, whose certificate a CertificateSigningRequest may replace.
func (i Identity) IsRenewable() bool { return i.IsKnown() && !i.IsSuperuser() && !i.IsNode() }

// IsPowerful is an administrator, or one of the names and groups that Kubernetes keeps for its own parts.
func (i Identity) IsPowerful() bool {
	i = i.trimmed()
	isReserved := func(name string) bool { return strings.HasPrefix(name, "system:") }
	return i.isAdmin() || isReserved(i.Name) || slices.ContainsFunc(i.Groups, isReserved)
}

// Equal leaves the order of the groups aside.
func (i Identity) Equal(other Identity) bool {
	own, others := slices.Sorted(slices.Values(i.Groups)), slices.Sorted(slices.Values(other.Groups))
	return i.Name == other.Name && slices.Equal(own, others)
}

func (i Identity) isAdmin() bool {
	return slices.ContainsFunc(i.Groups, func(group string) bool { return slices.Contains(adminGroups, group) })
}

// IsKeptBy says whether next has the same name and no further group. No group gives an
// administrator more, and the administrators of two installers are the same role.
func (i Identity) IsKeptBy(next Identity) bool {
	switch {
	case i.IsInstallersAdmin() && next.IsInstallersAdmin():
		return true
	case !i.IsKnown() || i.Name != next.Name:
		return false
	case i.isAdmin():
		return true
	}
	return !slices.ContainsFunc(next.Groups, func(group string) bool {
		return group != "system:authenticated" && !slices.Contains(i.Groups, group)
	})
}

func (i Identity) String() string {
	if !i.IsKnown() {
		return "a user whom the token does not name"
	}
	if len(i.Groups) == 0 {
		return fmt.Sprintf("%q", i.Name)
	}
	return fmt.Sprintf("%q (%s)", i.Name, strings.Join(i.Groups, ", "))
}

// lastEncodable is the end of the year 9999, past which JSON has no form for a time.
const lastEncodable = 253402300799

// TokenExpiry is zero unless the token is a JWT that has one.
func TokenExpiry(token string) time.Time { return timeOf(claimsOf(token).Exp) }

// TokenStart is zero unless the token is a JWT that says when it was issued.
func TokenStart(token string) time.Time { return timeOf(claimsOf(token).Iat) }

func timeOf(seconds float64) time.Time {
	if seconds < 1 || seconds > lastEncodable {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}

type claims struct {
	Sub    string
	Groups []string
	// A JWT's dates may have a fraction.
	Iat, Exp float64
}

func claimsOf(token string) claims {
	var found claims
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return found
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	_ = json.Unmarshal(payload, &found) // a claim of another type stays empty, and the rest are read
	return found
}
