# shellcheck shell=bash
# Certificates and kubeconfigs for what kubeadm does not set up.

PKI=$LAB/hosts/pki

# certificate NAME SUBJECT OPENSSL-ARGUMENT...: writes NAME.key and NAME.crt. RSA keys would take seconds to make.
certificate() {
  local name=$1 subject=$2 output; shift 2
  output=$("$OPENSSL" req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
    -subj "$subject" -keyout "$PKI/$name.key" -out "$PKI/$name.crt" "$@" 2>&1) || die "openssl failed on $name: $output"
}

find_openssl() { OPENSSL=$("$HERE/../tools/install" cluster)/openssl; }

# new_ca: forgets the last CA and all that it signed.
new_ca() {
  find_openssl
  rm -rf "$PKI"
  mkdir "$PKI"
  certificate ca /CN=CA -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign,cRLSign
}

# issue NAME SUBJECT [ALTERNATIVE-NAMES]: a certificate for a client or a server.
issue() {
  certificate "$1" "$2" -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE \
    -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=clientAuth,serverAuth \
    -addext "subjectAltName=IP:127.0.0.1${3:+,$3}"
}

# kubeconfig CERTIFICATE USER [SERVER-NAME [CONTEXT]]: prints one.
kubeconfig() {
  cat <<-CONF
	apiVersion: v1
	clusters:
	- cluster:
	    certificate-authority-data: $(base64 -w0 "$PKI/ca.crt")
	    server: https://${3:-$API_NAME}:6443
	  name: kubernetes-the-hard-way
	contexts:
	- context:
	    cluster: kubernetes-the-hard-way
	    user: $2
	  name: ${4:-default}
	current-context: ${4:-default}
	kind: Config
	users:
	- name: $2
	  user:
	    client-certificate-data: $(base64 -w0 "$PKI/$1.crt")
	    client-key-data: $(base64 -w0 "$PKI/$1.key")
	CONF
}
