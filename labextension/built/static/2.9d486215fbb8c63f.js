"use strict";(self.rspackChunkurirepair_magic=self.rspackChunkurirepair_magic||[]).push([[2],{24(e,t,o){var r=o(25),n=o.n(r),a=o(26),i=(o.n(a))()(n());i.push([e.id,`/* JupyterLab may put a tooltip outside its cell, so ours are known by what they hold. */
body .cm-tooltip:has(.flow-hover, .flow-problem),
body .cm-panel.cm-panel-lint:has(.flow-problem) {
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / 1.45 var(--jp-ui-font-family);
  overflow-wrap: anywhere;
}

body .cm-tooltip:has(.flow-hover, .flow-problem) {
  max-width: min(44em, 90vw);
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  box-shadow: var(--jp-elevation-z2);
}

body .cm-panel.cm-panel-lint:has(.flow-problem) ul [aria-selected] {
  background: var(--jp-layout-color2);
  color: inherit;
}

body .cm-diagnostic:has(.flow-problem) .cm-diagnosticAction {
  margin: 4px 0 2px;
  padding: 2px 8px;
  background: var(--jp-brand-color1);
  color: var(--jp-ui-inverse-font-color0);
}

.cm-diagnostic:has(.flow-problem) u {
  text-decoration: none; /* It marks a key that works only while the list has the focus. */
}

.flow-hover {
  padding: 6px 10px;
}

.flow-title {
  font-family: var(--jp-code-font-family);
  font-weight: 600;
}
`,""]),o.d(t,{},{A:i})},26(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var o="",r=void 0!==t[5];return t[4]&&(o+="@supports (".concat(t[4],") {")),t[2]&&(o+="@media ".concat(t[2]," {")),r&&(o+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),o+=e(t),r&&(o+="}"),t[2]&&(o+="}"),t[4]&&(o+="}"),o}).join("")},t.i=function(e,o,r,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(r)for(var c=0;c<this.length;c++){var s=this[c][0];null!=s&&(i[s]=!0)}for(var l=0;l<e.length;l++){var p=[].concat(e[l]);r&&i[p[0]]||(void 0!==a&&(void 0===p[5]||(p[1]="@layer".concat(p[5].length>0?" ".concat(p[5]):""," {").concat(p[1],"}")),p[5]=a),o&&(p[2]&&(p[1]="@media ".concat(p[2]," {").concat(p[1],"}")),p[2]=o),n&&(p[4]?(p[1]="@supports (".concat(p[4],") {").concat(p[1],"}"),p[4]=n):p[4]="".concat(n)),t.push(p))}},t}},25(e){e.exports=function(e){return e[1]}},17(e,t,o){o.r(t);var r=o(18),n=o.n(r),a=o(19),i=o.n(a),c=o(20),s=o.n(c),l=o(21),p=o.n(l),u=o(22),d=o.n(u),f=o(23),m=o.n(f),v=o(24),h={};h.styleTagTransform=m(),h.setAttributes=p(),h.insert=s().bind(null,"head"),h.domAPI=i(),h.insertStyleElement=d(),n()(v.A,h);let y=v.A&&v.A.locals?v.A.locals:void 0;o.d(t,{},{default:y})},18(e){var t=[];function o(e){for(var o=-1,r=0;r<t.length;r++)if(t[r].identifier===e){o=r;break}return o}function r(e,r){for(var n={},a=[],i=0;i<e.length;i++){var c=e[i],s=r.base?c[0]+r.base:c[0],l=n[s]||0,p="".concat(s," ").concat(l);n[s]=l+1;var u=o(p),d={css:c[1],media:c[2],sourceMap:c[3],supports:c[4],layer:c[5]};if(-1!==u)t[u].references++,t[u].updater(d);else{var f=function(e,t){var o=t.domAPI(t);return o.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&o.update(e=t):o.remove()}}(d,r);r.byIndex=i,t.splice(i,0,{identifier:p,updater:f,references:1})}a.push(p)}return a}e.exports=function(e,n){var a=r(e=e||[],n=n||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var c=o(a[i]);t[c].references--}for(var s=r(e,n),l=0;l<a.length;l++){var p=o(a[l]);0===t[p].references&&(t[p].updater(),t.splice(p,1))}a=s}}},20(e){var t={};e.exports=function(e,o){var r=function(e){if(void 0===t[e]){var o=document.querySelector(e);if(window.HTMLIFrameElement&&o instanceof window.HTMLIFrameElement)try{o=o.contentDocument.head}catch(e){o=null}t[e]=o}return t[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(o)}},22(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},21(e,t,o){e.exports=function(e){var t=o.nc;t&&e.setAttribute("nonce",t)}},19(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(o){var r,n,a;r="",o.supports&&(r+="@supports (".concat(o.supports,") {")),o.media&&(r+="@media ".concat(o.media," {")),(n=void 0!==o.layer)&&(r+="@layer".concat(o.layer.length>0?" ".concat(o.layer):""," {")),r+=o.css,n&&(r+="}"),o.media&&(r+="}"),o.supports&&(r+="}"),(a=o.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(r,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},23(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);