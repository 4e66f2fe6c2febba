PORTNAME=	sonbal
DISTVERSION=	0.1.0
CATEGORIES=	devel
MASTER_SITES=	# `meson dist` makes the distfile

MAINTAINER=	ports@FreeBSD.org
COMMENT=	Execution server for AI clients

LICENSE=	BSD0CLAUSE
LICENSE_FILE=	${WRKSRC}/LICENSE

IGNORE_FreeBSD_13=	needs FreeBSD 14 or later

LIB_DEPENDS=	libcurl.so:ftp/curl \
		libgit2.so:devel/libgit2 \
		libhttp_parser.so:www/http-parser \
		libjansson.so:devel/jansson \
		libnettle.so:security/nettle \
		libsqlite3.so:databases/sqlite3 \
		libuv.so:devel/libuv \
		libwebsockets.so:net/libwebsockets \
		libzstd.so:archivers/zstd

USES=		localbase:ldflags meson pkgconfig ssl tar:xz
USE_RC_SUBR=	sonbal_openai

USERS=		sonbal
GROUPS=		sonbal
UID_FILES=	${FILESDIR}/UIDs
GID_FILES=	${FILESDIR}/GIDs

post-install:
	@${MKDIR} ${STAGEDIR}${ETCDIR}
	${INSTALL_DATA} ${WRKSRC}/packaging/openai.json \
		${STAGEDIR}${ETCDIR}/openai.json.sample
	@${MKDIR} ${STAGEDIR}${PREFIX}/libdata/pkgconfig
	${MV} ${STAGEDIR}${PREFIX}/share/pkgconfig/sonbal-connector.pc \
		${STAGEDIR}${PREFIX}/libdata/pkgconfig
	${RMDIR} ${STAGEDIR}${PREFIX}/share/pkgconfig

.include <bsd.port.mk>
