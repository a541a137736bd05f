// Package csr has a cluster issue a client certificate, through a CertificateSigningRequest. The key
// is made here and is never sent, and the CA's key never leaves the cluster.
package csr

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubectl-belay/belay/pkg/audit/internal/identity"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
)

const (
	// ShortestLife is the least that the API takes.
	ShortestLife = 10 * time.Minute
	resource     = "certificatesigningrequests"
	pollInterval = 100 * time.Millisecond
)

// Why there is no certificate.
var (
	// ErrNotApproved and ErrNotSigned leave the request standing, for a later run to collect.
	ErrNotApproved = errors.New("it waits for approval")
	ErrNotSigned   = errors.New("it is approved, but nothing has signed it")
	// ErrRefused is a request that can never give the right certificate.
	ErrRefused = errors.New("the cluster refused the request")
)

// Client asks as one user.
type Client struct {
	requests certificatesclient.CertificateSigningRequestInterface
	reviews  authorizationclient.SelfSubjectAccessReviewInterface
	timeout  time.Duration
}

// NewClient opens no connection. The config's Timeout bounds each call, and the wait for the signer.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// A redirect could carry a token to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	web := &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: stay}
	certificates, err := certificatesclient.NewForConfigAndClient(config, web)
	if err != nil {
		return nil, err
	}
	authorization, err := authorizationclient.NewForConfigAndClient(config, web)
	if err != nil {
		return nil, err
	}
	requests := certificates.CertificateSigningRequests()
	return &Client{requests, authorization.SelfSubjectAccessReviews(), config.Timeout}, nil
}

// MayAsk says whether the user may create a request, and read it again.
func (c *Client) MayAsk(ctx context.Context) (bool, error) {
	return c.may(ctx,
		authorizationv1.ResourceAttributes{Verb: "create", Resource: resource},
		authorizationv1.ResourceAttributes{Verb: "get", Resource: resource})
}

// MayApprove needs two rights: one for the request, and one for its signer or for all of Kubernetes' own.
func (c *Client) MayApprove(ctx context.Context) (bool, error) {
	update := authorizationv1.ResourceAttributes{Verb: "update", Resource: resource, Subresource: "approval"}
	for _, signer := range []string{certificatesv1.KubeAPIServerClientSignerName, "kubernetes.io/*"} {
		approve := authorizationv1.ResourceAttributes{Verb: "approve", Resource: "signers", Name: signer}
		allowed, err := c.may(ctx, update, approve)
		if allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func (c *Client) may(ctx context.Context, acts ...authorizationv1.ResourceAttributes) (bool, error) {
	for _, act := range acts {
		act.Group = certificatesv1.GroupName
		review := new(authorizationv1.SelfSubjectAccessReview)
		review.Spec.ResourceAttributes = &act
		answer, err := c.reviews.Create(ctx, review, metav1.CreateOptions{})
		if err != nil || !answer.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}

// Order says what to ask for.
type Order struct {
	Key Key
	For identity.Identity
	// Life is zero for as long as the cluster grants.
	Life    time.Duration
	Approve bool
}

// Obtain takes the request as far as it can, from wherever an earlier run left it, and gives the certificate.
func (c *Client) Obtain(ctx context.Context, order Order) ([]byte, error) {
	request, err := c.requests.Get(ctx, order.Key.Request, metav1.GetOptions{})
	// The cluster removes a request after a while, and then the same key is sent again.
	if apierrors.IsNotFound(err) {
		request, err = c.create(ctx, order)
	}
	if err != nil {
		return nil, err
	}
	if !order.isIn(request) {
		return nil, fmt.Errorf("%w: the one named %s is not the one that was sent", ErrRefused, request.Name)
	}
	if len(request.Status.Conditions) == 0 && order.Approve {
		request, err = c.approve(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	issued, err := c.awaitSigner(ctx, request)
	if err != nil {
		return nil, err
	}
	return issued, order.check(issued)
}

func (c *Client) create(ctx context.Context, order Order) (*certificatesv1.CertificateSigningRequest, error) {
	subject := &pkix.Name{CommonName: order.For.Name, Organization: order.For.Groups}
	signed, err := certutil.MakeCSR(order.Key.private, subject, nil, nil)
	if err != nil {
		return nil, err
	}
	request := new(certificatesv1.CertificateSigningRequest)
	request.Name = order.Key.Request
	request.Spec.Request = signed
	request.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName
	request.Spec.Usages = []certificatesv1.KeyUsage{
		certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth,
	}
	if order.Life > 0 {
		request.Spec.ExpirationSeconds = new(int32(min(order.Life.Seconds(), 1<<31-1)))
	}
	return c.requests.Create(ctx, request, metav1.CreateOptions{})
}

// isIn keeps an approval from going to whatever else has taken the request's name.
func (o Order) isIn(request *certificatesv1.CertificateSigningRequest) bool {
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil || request.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
		return false
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return false
	}
	subject := identity.Identity{Name: parsed.Subject.CommonName, Groups: parsed.Subject.Organization}
	return o.Key.private.PublicKey.Equal(parsed.PublicKey) && subject.Equal(o.For)
}

func (c *Client) approve(
	ctx context.Context, request *certificatesv1.CertificateSigningRequest,
) (*certificatesv1.CertificateSigningRequest, error) {
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
		Reason: "BelayRenew", Message: "Approved by kubectl kubeconfig-audit renew.",
	}}
	return c.requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
}

func (c *Client) awaitSigner(ctx context.Context, request *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	state := stateOf(request)
	if !errors.Is(state, ErrNotSigned) {
		return request.Status.Certificate, state
	}
	name := request.Name
	var issued []byte
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, c.timeout, false, func(ctx context.Context) (bool, error) {
		// A read that fails leaves the request as it was last seen, and a later run can collect it.
		latest, err := c.requests.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			issued = latest.Status.Certificate
			state = stateOf(latest)
		}
		return !errors.Is(state, ErrNotSigned), nil
	})
	return issued, state
}

// stateOf is nil once the request has its certificate.
func stateOf(request *certificatesv1.CertificateSigningRequest) error {
	state := ErrNotApproved
	for _, condition := range request.Status.Conditions {
		switch condition.Type {
		case certificatesv1.CertificateDenied, certificatesv1.CertificateFailed:
			const format = "%w: %s is marked %s (%s)"
			return fmt.Errorf(format, ErrRefused, request.Name, condition.Type, condition.Message)
		case certificatesv1.CertificateApproved:
			state = ErrNotSigned
		}
	}
	if len(request.Status.Certificate) > 0 {
		return nil
	}
	return state
}

// check is needed because a signer may change what was asked for.
func (o Order) check(issued []byte) error {
	chain := certs.Parse(issued)
	if len(chain) == 0 || !o.Key.private.PublicKey.Equal(chain[0].PublicKey) {
		return fmt.Errorf("%w: its signer gave no certificate for the new key", ErrRefused)
	}
	subject := identity.OfCertificate(chain[0])
	if !subject.Equal(o.For) {
		return fmt.Errorf("%w: its signer made the certificate out to %s", ErrRefused, subject)
	}
	return nil
}
